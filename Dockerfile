FROM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /firn ./cmd/firn && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /firn /firn
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# The broker listens on loopback until FIRN_LISTENERS says otherwise, as it does outside a container.
ENV FIRN_LOG_DIRS=/data
VOLUME /data
EXPOSE 9092 9093 9080
ENTRYPOINT ["/firn"]
CMD ["serve"]
