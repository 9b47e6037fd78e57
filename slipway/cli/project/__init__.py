"""`slipway init` and `slipway setup`: a Pulumi project of one's own, outside the checkout.

`files/` holds links into the checkout, which a wheel turns into copies.
"""
