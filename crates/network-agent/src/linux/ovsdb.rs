//! Transactions on the database of Open vSwitch, as RFC 7047 has them.

use std::{
    io::{BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::{Deserializer, Value, json};

use super::wait_until;

const ROOT: &str = "Open_vSwitch";
const TIMEOUT: Duration = Duration::from_secs(5);

/// The path of its socket.
pub(super) struct Database(PathBuf);

impl Database {
    pub fn at(socket: PathBuf) -> Self {
        Self(socket)
    }

    /// Returns the result of each operation.
    pub fn transact(&self, operations: Vec<Value>) -> Result<Vec<Value>> {
        let mut stream = UnixStream::connect(&self.0)
            .with_context(|| format!("cannot connect to {}", self.0.display()))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let params = [vec![json!(ROOT)], operations].concat();
        stream.write_all(
            json!({"id": 1, "method": "transact", "params": params}).to_string().as_bytes(),
        )?;
        let mut messages = Deserializer::from_reader(BufReader::new(stream)).into_iter::<Value>();
        let answer = messages.find(|message| message.as_ref().map_or(true, |own| own["id"] == 1));
        let mut answer = answer.context("ovsdb-server has hung up")??;
        let Value::Array(results) = answer["result"].take() else {
            bail!("ovsdb-server says {}", answer["error"])
        };
        match results.iter().find(|result| !result["error"].is_null()) {
            Some(failure) => {
                bail!("ovsdb-server says {}: {}", failure["error"], failure["details"])
            }
            None => Ok(results),
        }
    }

    /// Makes a change, and waits until `ovs-vswitchd` has acted on it.
    pub fn change(&self, mut operations: Vec<Value>) -> Result<()> {
        operations.push(mutate(ROOT, None, json!(["next_cfg", "+=", 1])));
        operations.push(select(ROOT, None, &["next_cfg"]));
        let asked =
            self.transact(operations)?.pop().unwrap_or_default()["rows"][0]["next_cfg"].as_i64();
        wait_until("ovs-vswitchd does not act on its database", || {
            Ok(self.row(ROOT, None, &["cur_cfg"])?["cur_cfg"].as_i64() >= asked)
        })
    }

    /// The row of this name, or null.
    pub fn row(&self, table: &str, name: Option<&str>, columns: &[&str]) -> Result<Value> {
        Ok(self.transact(vec![select(table, name, columns)])?.pop().unwrap_or_default()["rows"][0]
            .clone())
    }
}

fn named(name: Option<&str>) -> Value {
    name.map_or(json!([]), |name| json!([["name", "==", name]]))
}

pub(super) fn select(table: &str, name: Option<&str>, columns: &[&str]) -> Value {
    json!({"op": "select", "table": table, "where": named(name), "columns": columns})
}

pub(super) fn update(table: &str, name: &str, row: Value) -> Value {
    let mut operation = json!({"op": "update", "table": table, "where": named(Some(name))});
    operation["row"] = row;
    operation
}

pub(super) fn mutate(table: &str, name: Option<&str>, mutation: Value) -> Value {
    let mut operation = json!({"op": "mutate", "table": table, "where": named(name)});
    operation["mutations"] = [mutation].into();
    operation
}

/// The operation, and how later ones refer to its row.
pub(super) fn insert(table: &str, label: &str, row: Value) -> (Value, Value) {
    let mut operation = json!({"op": "insert", "table": table, "uuid-name": label});
    operation["row"] = row;
    (operation, json!(["named-uuid", label]))
}

/// A column that holds any number of values, or an optional one.
pub(super) fn set(values: impl IntoIterator<Item: Into<Value>>) -> Value {
    json!(["set", values.into_iter().map(Into::into).collect::<Vec<_>>()])
}

/// The values of such a column. A set of one is written as its element.
pub(super) fn elements(column: &Value) -> &[Value] {
    column[1]
        .as_array()
        .filter(|_| column[0] == "set")
        .map_or(std::slice::from_ref(column), Vec::as_slice)
}
