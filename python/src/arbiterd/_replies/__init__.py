"""Reading what models return: replies, transcripts, their samples and the values in them."""
