# From the top of the checkout: npm run image, or docker build -f deploy/Dockerfile -t IMAGE .

# Any image that has Node 24, npm and a shell.
ARG BASE=docker.io/library/node:24-slim

FROM ${BASE} AS build
WORKDIR /keelson
COPY package.json package-lock.json tsconfig.json .npmrc ./
RUN npm ci --ignore-scripts
COPY bin bin
COPY deploy/bundle deploy/bundle
COPY providers providers
COPY src src
RUN npm run build

# The bundle holds its dependencies.
FROM ${BASE}
WORKDIR /keelson
COPY package.json LICENSE ./
COPY --from=build /keelson/dist dist
USER 65532:65532
# Left alone, V8 takes up to 192 MB for new objects, and gives the others only half of the pod's limit.
# It also collects garbage on four threads, which would use up the pod's one core and stall the fifth.
ENV NODE_OPTIONS="--max-semi-space-size=8 --max-old-space-size-percentage=75 --v8-pool-size=1"
ENTRYPOINT ["node", "/keelson/dist/keelson.js"]
