from tests.api.conftest import stock, stocked, stocked_folder

__all__ = ["stock", "stocked", "stocked_folder"]
