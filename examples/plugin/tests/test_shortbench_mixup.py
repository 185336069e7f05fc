import shortbench as sb


def test_it_learns(tmp_path):
    result = sb.evaluate("mixup", "digits_photos", out=tmp_path)
    assert result.summary["val_accuracy"].mean > 0.5
