FROM python:3.11.13-slim-bookworm

ENV NUMBA_CACHE_DIR=/var/cache/streamlearn \
    STREAMLEARN_STATE_DIR=/var/lib/streamlearn \
    STREAMLEARN_LISTEN=0.0.0.0:9807

RUN useradd --uid 10001 --no-create-home streamlearn \
    && install -d -o 10001 "$NUMBA_CACHE_DIR" "$STREAMLEARN_STATE_DIR"

COPY pyproject.toml README.md /usr/src/streamlearn/
COPY streamlearn /usr/src/streamlearn/streamlearn
RUN pip install --no-cache-dir /usr/src/streamlearn

USER 10001
WORKDIR /var/lib/streamlearn

# Compile the default rules now, so that no first round waits. The cache stays writable for the others.
RUN python -c "from streamlearn import Learner; \
    Learner().predict(1, ['up']); \
    [Learner(rule='auto').predict(1, [advice]) for advice in ('up', 0.5, {'up': 1.0})]"

VOLUME /var/lib/streamlearn
EXPOSE 9807
ENTRYPOINT ["streamlearn"]
CMD ["run"]
