"""Mining sentence pairs from translated documents."""
