from .calibrating import calibrate as calibrate
from .evaluating import evaluate as evaluate
from .finding import look_up as look_up
from .model import PortionModel as PortionModel
from .prediction import predict as predict
