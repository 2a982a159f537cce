"""Serves google/flan-t5-base on loopback as a chat endpoint: a reader that one CPU core can run.

It is not part of the package. In an environment of its own:

    pip install ctranslate2 sentencepiece torch transformers
    ct2-transformers-converter --model google/flan-t5-base --quantization int8 \
        --copy_files spiece.model --output_dir flan
    python serve_flan.py flan 8080
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import ctranslate2
import sentencepiece


def serve(folder: Path, port: int) -> None:
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    model = ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=1)

    class Completions(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = [*pieces.encode(request["messages"][-1]["content"], out_type=str), "</s>"]
            # Greedy, and never cut: the question stands at the end of the prompt.
            [result] = model.translate_batch(
                [prompt], beam_size=1, max_input_length=0, max_decoding_length=request["max_tokens"]
            )
            reply = result.hypotheses[0]
            ending = "length" if len(reply) >= request["max_tokens"] else "stop"
            completion = {
                "choices": [{"message": {"content": pieces.decode(reply)}, "finish_reason": ending}],
                "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(reply)},
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(completion).encode())

    HTTPServer(("127.0.0.1", port), Completions).serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="The converted model.")
    parser.add_argument("port", type=int)
    serve(**vars(parser.parse_args()))
