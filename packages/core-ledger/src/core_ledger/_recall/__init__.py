"""What the stages share: the question, the typed state, and the pipeline that runs them."""
