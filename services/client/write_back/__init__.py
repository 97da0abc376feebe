"""Write the catalogue's tags to the songs' files, and undo that. It runs only in the client."""
