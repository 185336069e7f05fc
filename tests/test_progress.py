from types import SimpleNamespace

from shortbench.support import progress


def test_the_countdown_assumes_equal_runs_and_says_so(monkeypatch, capsys):
    clock = iter([0, 20, 60])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    countdown = progress.Countdown(runs=3, at_once=1)
    for _ in range(3):
        countdown.count()
    assert capsys.readouterr().err.splitlines() == [
        "1 of 3 runs done, about 40 s left if the rest take as long",
        "2 of 3 runs done, about 30 s left if the rest take as long",
    ]
