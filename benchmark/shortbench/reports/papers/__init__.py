"""Tables, figures and references that go into a paper as they are."""
