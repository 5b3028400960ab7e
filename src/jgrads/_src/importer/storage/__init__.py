"""What a pickle holds of an imported model, and how pickles of earlier releases are read."""
