"""What people read: results as text, leaderboards, a paper's table and reports on studies."""
