"""Systems in any language, reached by JSON-RPC 2.0."""
