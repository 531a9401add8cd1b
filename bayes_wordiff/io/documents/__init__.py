"""Daily word counts from dated documents."""
