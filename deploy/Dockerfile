# From the top of the checkout: docker build -f deploy/Dockerfile -t IMAGE .
FROM node:24-slim AS build
WORKDIR /keelson
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY bin bin
COPY providers providers
COPY src src
RUN npm run build

# The bundle holds its dependencies.
FROM node:24-slim
WORKDIR /keelson
COPY package.json LICENSE ./
COPY --from=build /keelson/dist dist
USER 65532:65532
ENTRYPOINT ["node", "/keelson/dist/keelson.js"]
