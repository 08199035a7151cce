"""The SDKs on their optional aiohttp transport."""

from functools import partial

from contenders import with_sdk

client = partial(with_sdk.client, aiohttp=True)
