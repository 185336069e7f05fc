"""For those who train elsewhere: datasets out, predictions in."""
