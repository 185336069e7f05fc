"""Pretrained networks: from timm, from transformers, or a user's own."""
