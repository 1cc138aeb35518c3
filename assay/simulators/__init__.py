"""Small decision problems whose true values are known, for the demo, the tests and the benchmarks."""

from assay.simulators.catalogue import Catalogue as Catalogue
from assay.simulators.heating import Heating as Heating
from assay.simulators.messages import Messages as Messages
from assay.simulators.offers import Offers as Offers
from assay.simulators.pages import Pages as Pages
from assay.simulators.ward import Ward as Ward
