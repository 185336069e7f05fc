"""Descriptions, pictures, a paper's table and the report on a study."""
