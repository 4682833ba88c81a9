"""The pool layouts of other programs, each with its own scaling constant and signs."""

from catsim_lab.irt.peer_layouts.mirt import MIRT
from catsim_lab.irt.peer_layouts.positional import CATR, CATSIM
from catsim_lab.irt.peer_layouts.testdesign import TESTDESIGN
from catsim_lab.irt.peer_layouts.xxirt import XXIRT

PEERS = {"catr": CATR, "catsim": CATSIM, "mirt": MIRT, "testdesign": TESTDESIGN, "xxirt": XXIRT}
