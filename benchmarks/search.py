"""How often one of the first three hits is a right clip, for thirty model-labelled queries over all of `field`.

The queries in search_queries.csv were written before any was tried, and nothing has been chosen on them.
"""

import asyncio
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from accuracy import analyze
from clips import CLIPS, DATA
from footage import cached_service, parser_for
from keenwatch.cli.folder_search import search_folder
from keenwatch.core.tables import read_table
from keenwatch_client.v1 import keenwatch_pb2 as pb

HITS = 3


def main() -> None:
    service = cached_service(parser_for(__doc__).parse_args())
    queries, right = read_table(Path(__file__).with_name("search_queries.csv"), ["words", "clips"]), 0
    with tempfile.TemporaryDirectory() as out:
        asyncio.run(analyze(service, [clip for clip in CLIPS if clip.path.is_relative_to(DATA / "field")], Path(out)))
        for query in queries:
            request = pb.SearchRequest(words=query.text("words"), limit=HITS)
            found = [Path(hit.stream.name).stem for hit in search_folder(Path(out), request, None, pictures=False)]
            is_right = any(fnmatch(name, clip) for name in found for clip in query.text("clips").split())
            right += is_right
            print("right" if is_right else "WRONG", request.words, *found, sep="  ")
    print(f"{right} of {len(queries)}")


if __name__ == "__main__":
    main()
