"""Many runs at once: studies and searches, on this machine or on Slurm."""
