"""What differs between deployments. The defaults suit the demo service on this computer."""

from os import environ
from pathlib import Path

DATA = Path(environ.get("BILLING_DATA", "billing-data")).absolute()
APP_URL = environ.get("BILLING_APP_URL", "http://127.0.0.1:8000")
CALLBACK_URL = f"{APP_URL}/callback"

SERVICE_URL = environ.get("BILLING_SERVICE_URL", "http://127.0.0.1:8001")
CLIENT_ID = environ.get("BILLING_CLIENT_ID", "assistant")
CLIENT_SECRET = environ.get("BILLING_CLIENT_SECRET", "demo")

MODEL_URL = environ.get("BILLING_MODEL_URL")  # any OpenAI-style endpoint; unset means scripted
MODEL = environ.get("BILLING_MODEL", "gpt-4o-mini")
MODEL_KEY = environ.get("BILLING_MODEL_KEY")
