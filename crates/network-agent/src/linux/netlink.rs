//! Requests to the kernel's routing socket.

use std::io::{self, ErrorKind};

use anyhow::anyhow;
use netlink_packet_core::{
    NLM_F_ACK, NLM_F_DUMP, NLM_F_DUMP_INTR, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer,
    NetlinkMessage, NlasIterator, parse_i32, parse_string,
};
use netlink_packet_route::RouteNetlinkMessage;
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};
use rustix::io::Errno;

/// In an error, the code and the header of the request come before the attributes.
const ERROR_HEAD: usize = 20;
const ERROR_TEXT: u16 = 1;

/// Asks for a change. The errors in `fine` say that it has been made already.
pub(super) fn change(
    request: RouteNetlinkMessage,
    flags: u16,
    fine: &[Errno],
) -> anyhow::Result<()> {
    let mut text = None;
    let answer = exchange(request, flags | NLM_F_ACK, &mut |_| {}, &mut text);
    match answer {
        Err(error) if !Errno::from_io_error(&error).is_some_and(|code| fine.contains(&code)) => {
            Err(text.map_or_else(|| error.into(), |text| anyhow!(text)))
        }
        _ => Ok(()),
    }
}

/// Hands over the body of the answer.
pub(super) fn get(request: RouteNetlinkMessage, read: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    exchange(request, NLM_F_ACK, read, &mut None)
}

/// Hands over the body of each message. Callers parse those attribute by attribute: the crate gives up on a whole
/// message when a newer kernel has changed one attribute of it, and a link that goes unseen would be taken for gone.
pub(super) fn dump(request: RouteNetlinkMessage, read: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    exchange(request, NLM_F_DUMP, read, &mut None)
}

fn exchange(
    request: RouteNetlinkMessage,
    flags: u16,
    read: &mut dyn FnMut(&[u8]),
    text: &mut Option<String>,
) -> io::Result<()> {
    let socket = Socket::new(NETLINK_ROUTE)?;
    socket.set_ext_ack(true)?;
    socket.set_cap_ack(true)?;
    let mut message = NetlinkMessage::from(request);
    message.header.flags = flags | NLM_F_REQUEST;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    socket.send(&bytes, 0)?;
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = &datagram[..];
        while !rest.is_empty() {
            let message = NetlinkBuffer::new_checked(rest).map_err(io::Error::other)?;
            let body = message.payload();
            if message.flags() & NLM_F_DUMP_INTR != 0 {
                return Err(ErrorKind::Interrupted.into());
            }
            if let NLMSG_DONE | NLMSG_ERROR = message.message_type() {
                let mut attributes =
                    NlasIterator::new(body.get(ERROR_HEAD..).unwrap_or_default()).flatten();
                *text = attributes
                    .find(|own| own.kind() == ERROR_TEXT)
                    .and_then(|own| parse_string(own.value()).ok());
                let code =
                    body.get(..4).and_then(|code| parse_i32(code).ok()).filter(|code| *code < 0);
                return code.map_or(Ok(()), |code| Err(io::Error::from_raw_os_error(-code)));
            }
            read(body);
            rest = rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
        }
    }
}
