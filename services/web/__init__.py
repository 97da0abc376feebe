"""The web page for recommending tags and browsing the groups."""
