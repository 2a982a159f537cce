"""The tuned hybrid RAG baseline: corpus, then signals, then fusion, then selection."""
