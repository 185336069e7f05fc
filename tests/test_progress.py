from types import SimpleNamespace

from shortbench.support import console


def test_a_log_gets_a_line_now_and_then_with_the_time_left_at_that_pace(monkeypatch, capsys):
    clock = iter([0, 20, 21, 60, 61])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    advance = console.in_lines("4 runs", total=4, at_once=2)
    for _ in range(4):
        advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "4 runs: 25%, about 30 s left at this pace",
        "4 runs: 75%, about 20 s left at this pace",
    ]
