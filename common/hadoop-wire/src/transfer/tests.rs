//! Two prost programs agree even where Java would refuse, so these tests spell out the bytes.

use std::io::ErrorKind;

use super::messages::*;
use super::*;

fn header() -> OperationHeader {
    let block = ExtendedBlock { pool: "p".into(), id: 1, stamp: 2, length: Some(0) };
    OperationHeader { base: BaseHeader { block, token: Some(Token::default()) }, client: "c".into() }
}

const HEADER: &[u8] =
    b"\x0a\x1a\x0a\x15\x0a\x09\x0a\x01p\x10\x01\x18\x02\x20\0\x12\x08\x0a\0\x12\0\x1a\0\x22\0\x12\x01c";

fn read_request() -> Request {
    Request::Read(ReadBlock { header: header(), offset: 0, length: 300, ..ReadBlock::default() })
}

fn write_request() -> Request {
    let stage = Stage::Create.into();
    let checksum = Checksum::CRC32C;
    Request::Write(WriteBlock { header: header(), stage, pipeline_size: 1, checksum, ..WriteBlock::default() })
}

fn encoded(head: PacketHead) -> Vec<u8> {
    let mut bytes = Vec::new();
    head.encode(&mut bytes);
    bytes
}

#[test]
fn requests_keep_their_required_zeros() {
    let read = [b"\0\x1c\x51\x21", HEADER, b"\x10\0\x18\xac\x02"].concat();
    let write = [b"\0\x1c\x50\x2d", HEADER, b"\x20\x06\x28\x01\x30\0\x38\0\x40\0\x4a\x05\x08\x02\x10\x80\x04"].concat();
    for (request, bytes) in [(read_request(), read), (write_request(), write)] {
        assert_eq!(request.encode(), bytes);
        assert_eq!(Request::read(&mut &bytes[..]).unwrap(), request);
    }
    assert!(ReadBlock::default().send_checksums());
}

#[test]
fn answers_match_hadoops_bytes() {
    let success = Response { first_bad_link: Some(String::new()), ..Response::default() };
    assert_eq!(delimited(&success), b"\x04\x08\0\x12\0");
    let ack = Ack { seqno: Ack::NO_PACKET, replies: vec![0, 1], message: None };
    assert_eq!(delimited(&ack), b"\x06\x08\x03\x10\0\x10\x01");
    assert_eq!(ack.first_failure(), Some(1));
    assert_eq!(
        delimited(&ReadStatus { status: Status::ChecksumOk.into(), short_circuit_bytes: None }),
        b"\x02\x08\x06"
    );
    assert!(!read_message::<Response>(&mut &b"\x02\x08\x0d"[..]).unwrap().is_success());
}

#[test]
fn a_packet_counts_its_checksums_and_data_but_not_its_header() {
    let head = PacketHead::data(7, 1024, 513);
    let bytes = b"\0\0\x02\x0d\0\x19\x09\0\x04\0\0\0\0\0\0\x11\x07\0\0\0\0\0\0\0\x18\0\x25\x01\x02\0\0";
    assert_eq!(encoded(head), bytes);
    let synced = PacketHead { sync: true, ..PacketHead::end(8, 1537) };
    assert_eq!(encoded(synced)[..6], *b"\0\0\0\x04\0\x1b");
    for head in [head, synced, PacketHead::HEARTBEAT] {
        assert_eq!(PacketHead::read(&mut &encoded(head)[..]).unwrap(), head);
    }
}

#[test]
fn checksums_are_big_endian_crc32c_and_find_the_first_bad_chunk() {
    assert_eq!(checksums::of(b"123456789"), [0xe3, 0x06, 0x92, 0x83]);
    let mut data = vec![7; 1300];
    let mut sums = Vec::new();
    checksums::append(&data, &mut sums);
    assert_eq!((sums.len(), checksums::valid_len(&data, &sums)), (12, 1300));
    assert_eq!(checksums::valid_len(&data, &sums[..8]), 1024);
    data[600] ^= 1;
    assert_eq!(checksums::valid_len(&data, &sums), 512);
}

#[test]
fn lengths_past_the_limits_are_refused_before_anything_more_is_read() {
    for prefix in [&b"\xff\xff\x7f"[..], b"\x80\x80\x80"] {
        assert_eq!(read_message::<Ack>(&mut &prefix[..]).unwrap_err().kind(), ErrorKind::InvalidData);
    }
    assert_eq!(PacketHead::read(&mut &b"\x01\0\0\0\0\x19"[..]).unwrap_err().kind(), ErrorKind::InvalidData);
    for other in [&b"GET / HTTP/1.1"[..], b"\0\x1c\x53"] {
        assert_eq!(Request::read(&mut &other[..]).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn truncated_input_is_an_error_and_damaged_input_stays_within_bounds() {
    let packet = encoded(PacketHead::data(1, 512, 4096));
    let mut random = fastrand::Rng::with_seed(28);
    for sample in [read_request().encode(), write_request().encode(), packet] {
        for end in 0..sample.len() {
            assert!(Request::read(&mut &sample[..end]).is_err() && PacketHead::read(&mut &sample[..end]).is_err());
        }
        for _ in 0..5000 {
            let mut bytes = sample.clone();
            for _ in 0..random.usize(1..6) {
                bytes[random.usize(..sample.len())] = random.u8(..);
            }
            if let Ok(request) = Request::read(&mut &bytes[..]) {
                assert_eq!(Request::read(&mut &request.encode()[..]).unwrap(), request);
            }
            if let Ok(head) = PacketHead::read(&mut &bytes[..]) {
                assert!(head.data_len < 16 << 20 && head.offset <= i64::MAX as u64, "{head:?}");
            }
        }
    }
}
