//! An axum service on loopback. The span of each request is made by tower-http.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use axum::extract::Path;
use axum::routing::get;
use tower_http::trace::TraceLayer;

#[tracing::instrument]
async fn query(id: u64) -> String {
    tokio::time::sleep(Duration::from_millis(50)).await;
    profiler::perf_block!("render");
    format!("item {id}")
}

pub(crate) fn fetch(address: SocketAddr, id: u64) {
    let (mut connection, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(connection, "GET /items/{id} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n")
        .unwrap();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.ends_with(&format!("item {id}")), "{response}");
}

#[tokio::main(worker_threads = 3)]
pub(crate) async fn run() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let items = get(|Path(id): Path<u64>| query(id));
    let app = axum::Router::new().route("/items/{id}", items).layer(TraceLayer::new_for_http());
    let clients: Vec<_> =
        (0..20).map(|id| tokio::task::spawn_blocking(move || fetch(address, id))).collect();
    let answered = async {
        for client in clients {
            client.await.unwrap();
        }
    };
    axum::serve(listener, app).with_graceful_shutdown(answered).await.unwrap();
}
