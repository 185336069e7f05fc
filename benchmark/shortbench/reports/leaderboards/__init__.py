"""The pages, pictures and JSON files of a folder of leaderboards."""
