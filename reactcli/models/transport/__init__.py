"""The HTTP layer under the providers: endpoints, SDK clients, server-sent events and error classification."""
