"""The metrics routes."""

from aiohttp import web

from streamlearn.daemon.service import Service


def routes(service: Service) -> list[web.RouteDef]:
    return []
