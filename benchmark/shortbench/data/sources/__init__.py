"""Raw images: from the Hub, local copies or scikit-learn, decoded once and fingerprinted."""
