"""All contact with torch."""
