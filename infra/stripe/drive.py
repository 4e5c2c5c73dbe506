"""Drives the simulated provider with Stripe's own library. Its argument is the seckill binary."""

import os
import queue
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import stripe

KEY = "sk_test_check"
SECRET = "whsec_check"
webhooks = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        webhooks.put((self.rfile.read(int(self.headers["Content-Length"])), self.headers["Stripe-Signature"]))
        self.send_response(200)
        self.end_headers()


def is_refused(call, error=stripe.InvalidRequestError):
    try:
        call()
    except error:
        return True
    return False


def new_session(key, amount=1000):
    price = {"currency": "cny", "unit_amount": amount, "product_data": {"name": "龙井茶"}}
    items = [{"quantity": 1, "price_data": price}]
    return stripe.checkout.Session.create(mode="payment", line_items=items, client_reference_id=key, idempotency_key=key)


def drive():
    session = new_session("first")
    assert (session.status, new_session("first").id) == ("open", session.id)
    assert is_refused(lambda: new_session("first", amount=2), (stripe.InvalidRequestError, stripe.IdempotencyError))

    urllib.request.urlopen(session.url, data=b"").close()
    body, signature = webhooks.get(timeout=10)
    event = stripe.Webhook.construct_event(body, signature, SECRET)
    assert (event.type, event.data.object.id) == ("checkout.session.completed", session.id)
    assert is_refused(lambda: stripe.Webhook.construct_event(body, signature, "whsec_other"), stripe.SignatureVerificationError)
    assert [it.id for it in stripe.Event.list(type=event.type).auto_paging_iter()] == [event.id]

    payment = stripe.checkout.Session.retrieve(session.id).payment_intent
    assert is_refused(lambda: stripe.checkout.Session.expire(session.id))
    for key in ["one", "one", "two"]:
        assert stripe.Refund.create(payment_intent=payment, amount=400, idempotency_key=key).status == "succeeded"
    assert is_refused(lambda: stripe.Refund.create(payment_intent=payment, amount=400))
    assert [it.amount for it in stripe.Refund.list(payment_intent=payment, limit=1).auto_paging_iter()] == [400, 400]

    assert stripe.checkout.Session.expire(new_session("second").id).status == "expired"
    assert stripe.Webhook.construct_event(*webhooks.get(timeout=10), SECRET).type == "checkout.session.expired"
    assert is_refused(lambda: stripe.checkout.Session.retrieve(session.id, api_key="sk_test_wrong"), stripe.AuthenticationError)


def main():
    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--listen", f"127.0.0.1:{port}", "--webhook-urls", f"http://127.0.0.1:{receiver.server_port}/"]
    secrets = {"SECKILL_STRIPE_KEY": KEY, "SECKILL_STRIPE_WEBHOOK_SECRET": SECRET}
    with subprocess.Popen([sys.argv[1], "payments", *flags], env=os.environ | secrets) as provider:
        try:
            stripe.api_key, stripe.api_base = KEY, f"http://127.0.0.1:{port}"
            while provider.poll() is None and is_refused(stripe.Refund.list, stripe.APIConnectionError):
                time.sleep(0.1)
            drive()
        finally:
            provider.terminate()
    print(f"Stripe's library {stripe.VERSION} drove the simulated provider, and verified its webhooks")


main()
