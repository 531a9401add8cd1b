"""Downloads from the Wikimedia Pageviews API."""
