# The listener, with what its agent's commands usually need. See docs/running.md for the options
# of `docker run` that let the agent's sandbox start.

FROM node:26-trixie-slim AS node

# Debian 13 has bubblewrap 0.11, whose overlays let threads share one set-up.
FROM python:3.14-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates curl git git-lfs libatomic1 libstdc++6 openssh-client \
    && rm -rf /var/lib/apt/lists/*

COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx

ENV LANG=C.UTF-8 SLACK_LISTENER_VENV=/opt/venv
WORKDIR /opt/slack-listener

# The dependencies have a layer of their own, which a change to the program does not rebuild.
COPY .python-version setup.sh ./
COPY requirements/light.txt requirements/agent.txt requirements/
RUN PIP_NO_CACHE_DIR=1 ./setup.sh agent

COPY run.sh ./
COPY scripts scripts
RUN /opt/venv/bin/python -m compileall -q scripts \
    && ln -s /opt/slack-listener/run.sh /usr/local/bin/slack-listener \
    && useradd --create-home --uid 1000 listener \
    && install -d -o listener -g listener -m 700 /state \
    && install -o listener -g listener -m 600 /dev/null /state/.env

# One volume holds the state, and the settings that `init` writes.
ENV SLACK_STATE_DIR=/state SLACK_LISTENER_ENV_FILE=/state/.env
VOLUME /state
USER listener
WORKDIR /state
ENTRYPOINT ["slack-listener"]
CMD ["listen"]
