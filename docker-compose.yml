# PostgreSQL, Wakeline, and a k3s to run the pods. For trials on one machine:
#   export WAKELINE_TOKEN=$(openssl rand -hex 32); docker compose up --build
name: wakeline

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: wakeline
      POSTGRES_HOST_AUTH_METHOD: trust
    # It has no network, so that no pod can reach it. Wakeline uses its socket.
    network_mode: none
    volumes:
      - postgres-data:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wakeline]
      interval: 2s
      retries: 60

  shim:
    build: {context: ., dockerfile: deploy/Dockerfile, target: shim-archive}
    volumes:
      - images:/images

  k3s:
    image: rancher/k3s:v1.34.1-k3s1
    command: [server, --disable, "traefik,metrics-server", --write-kubeconfig, /kube/config, --write-kubeconfig-mode, "644"]
    privileged: true
    hostname: k3s
    tmpfs: [/run, /var/run]
    ports:
      - 127.0.0.1:2746:2746
    networks:
      default: {ipv4_address: 172.31.46.2}
    volumes:
      - k3s-data:/var/lib/rancher/k3s
      - k3s-identity:/etc/rancher
      - images:/var/lib/rancher/k3s/agent/images
      - kubeconfig:/kube
    depends_on:
      shim: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, kubectl, --kubeconfig, /kube/config, get, --raw, /readyz]
      interval: 2s
      retries: 120

  wakeline:
    build: {context: ., dockerfile: deploy/Dockerfile, target: wakeline}
    command: [serve]
    # On k3s's network, the kubeconfig's 127.0.0.1 is right, and pods reach Wakeline at their node's address.
    network_mode: service:k3s
    environment:
      WAKELINE_TOKEN: ${WAKELINE_TOKEN:?set WAKELINE_TOKEN to a secret of your own}
      WAKELINE_DATABASE_URL: host=/var/run/postgresql user=wakeline
      WAKELINE_KUBECONFIG: /kube/config
      WAKELINE_CALLBACK_URL: http://172.31.46.2:2746
    volumes:
      - postgres-socket:/var/run/postgresql
      - kubeconfig:/kube:ro
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      k3s: {condition: service_healthy}

networks:
  default:
    ipam:
      config: [{subnet: 172.31.46.0/24}]

volumes: {postgres-data: {}, postgres-socket: {}, k3s-data: {}, k3s-identity: {}, images: {}, kubeconfig: {}}
