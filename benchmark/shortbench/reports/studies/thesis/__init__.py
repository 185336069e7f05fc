"""The figures and tables of Hidayat (2026), for the runs on a shortcut world."""
