"""How steps store and open a related table, which is in pieces."""

from dataclasses import replace

from hedgerow.features.event_table import Events, Spread
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import AllRows, Pieces, piece_name
from hedgerow.tables.pieces import Piece, Write
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.workspace.store import Out


class Shelf:
    """Puts each piece in the store, where one that an earlier run had takes no room."""

    def __init__(self, out: Out, table: str) -> None:
        self._out, self._table = out, table
        self.pieces: Pieces = ()

    def __call__(self, write: Write) -> Piece:
        stored = self._out.file(f"{piece_name(self._table, len(self.pieces) + 1)}.parquet", write)
        self.pieces += (AllRows.of(stored),)
        return Piece(stored.path)


def snapshot_in(pieces: Pieces) -> RawPieces:
    return RawPieces([Piece(piece.path) for piece in pieces])


def events_in(pieces: Pieces, name: str, contract: Contract, spread: Spread | None = None) -> Events:
    events = Events.stored([piece.path for piece in pieces], contract.related[name], contract)
    return replace(events, spread=spread) if spread else events
