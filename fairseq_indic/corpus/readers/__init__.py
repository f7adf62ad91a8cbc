"""Parallel corpus readers, one for each file format. All yield `TextPairBlock`s."""
