"""A first tool. Its weather is sample data, not a forecast.

toolwire run --tools examples/weather.py --model local "What is the weather in Tokyo and Osaka?"
"""

import toolwire as tw

SAMPLE_WEATHER = {
    "Tokyo": (18, "sunny"),
    "Osaka": (21, "rainy"),
    "London": (11, "cloudy"),
    "Oslo": (-3, "snowy"),
    "Paris": (14, "windy"),
}


@tw.tool(idempotent=True)
def get_weather(city: str) -> dict[str, str | int]:
    """Get the current weather for a city.

    Args:
        city: The name of the city.
    """
    name = city.split(",")[0].strip().title()
    celsius, sky = SAMPLE_WEATHER.get(name, (20, "clear"))
    return {"city": city, "celsius": celsius, "sky": sky, "source": "sample data"}
