from .assembly import model_settlement as model_settlement
from .options import SettlementOptions as SettlementOptions
from .recognition import is_settlement as is_settlement
from .routes import Route as Route
from .routes import find_route as find_route
