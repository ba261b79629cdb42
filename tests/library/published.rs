//! IDs that other systems issued, with the values that their authors published.

use sideflake::id::Decoded;
use sideflake::id::chance::typeid_suffix;
use sideflake::id::grid::{MachineId, Slot};
use sideflake::id::mulsid;
use sideflake::id::number::{self, Encoding};
use sideflake::pool::{Kind, PoolFile, SpanKind, value};
use sideflake::time::UnixMs;

use crate::given::{NOW, file_with, kind, spec, written};

fn decode(settings: &str, id: &str) -> Decoded {
    kind(settings).decode(id, None).unwrap()
}

#[test]
fn snowflakes_decode_and_are_written_again() {
    // From Discord's API docs, Wikipedia's "Snowflake ID", and the tests of a Rust port of Sonyflake.
    for (layout, id, time, machine, sequence) in [
        ("discord", "175928847299117063", UnixMs(1_462_015_105_796), MachineId(32), 7),
        ("twitter", "1541815603606036480", UnixMs(1_656_432_460_105), MachineId(378), 0),
        ("sonyflake", "465233541865341384", value::instant("2023-06-15T12:00:00Z").unwrap(), MachineId(456), 123),
    ] {
        let settings = format!("kind: snowflake, layout: {layout}");
        let holds =
            Decoded { time: Some(time), machine_id: Some(machine), sequence: Some(sequence), ..Decoded::default() };
        assert_eq!(decode(&settings, id), holds);
        let Kind::Span(SpanKind::Snowflake(snowflake)) = kind(&settings) else { unreachable!() };
        let slot = Slot { tick: snowflake.grid().tick_at(time), machine, sequence };
        assert_eq!(written(|emit| snowflake.write(slot, emit)), id);
    }
}

#[test]
fn an_instagram_post_has_its_known_time_and_the_layout_ends_at_the_sign_bit() {
    let settings =
        "kind: snowflake, epoch: 1314220021721, layout: {time_bits: 41, machine_bits: 13, sequence_bits: 10}";
    assert_eq!(decode(settings, "2384288897814875714").time.unwrap().to_string(), "2020-08-26T13:43:27.313Z");
    assert_eq!(kind(settings).grid().unwrap().runs_out(), UnixMs(1_314_220_021_721 + (1 << 40)));
}

#[test]
fn sonyflake_v2_has_the_machine_id_last() {
    let layout = "{time_bits: 39, sequence_bits: 12, machine_bits: 12, tick: 10ms, order: [time, sequence, machine]}";
    let decoded = decode(&format!("kind: snowflake, epoch: 2025-01-01, layout: {layout}"), "26236881469452295");
    assert_eq!((decoded.machine_id, decoded.sequence), (Some(MachineId(7)), Some(3)));
}

#[test]
fn baidus_layouts_are_taken_until_they_run_out() {
    let resolve = |bits: [u32; 3]| {
        let [time, machine, sequence] = bits;
        let layout = format!("{{time_bits: {time}, machine_bits: {machine}, sequence_bits: {sequence}, tick: 1s}}");
        let file = PoolFile::parse(&file_with(&format!("kind: snowflake, epoch: 2016-05-20, layout: {layout}")));
        file.unwrap().resolve(None, NOW)
    };
    resolve([30, 27, 6]).unwrap();
    let error = resolve([28, 22, 13]).unwrap_err().to_string();
    assert!(error.contains("ran out at 2024-11-20") && error.contains("gives IDs that meet the ones"), "{error}");
}

#[test]
fn a_tsid_is_its_number_in_crockfords_notation() {
    // From the tests of odan/tsid, a port to PHP.
    let settings = "kind: snowflake, epoch: 2020-01-01, layout: {time_bits: 42, machine_bits: 10, sequence_bits: 12}";
    assert_eq!(
        decode(&format!("{settings}, encoding: crockford32"), "0ARYZVZXW377R"),
        decode(settings, "388400145978465528")
    );
}

#[test]
fn the_typeid_of_its_specification() {
    let decoded = spec("kind: typeid, prefix: prefix").read_id("prefix_01h455vb4pex5vsknk084sn02q", None).unwrap();
    assert_eq!(decoded.uuid.unwrap().to_string(), "01890a5d-ac96-774b-bcce-b302099a8057");
    assert_eq!(decoded.time, Some(UnixMs(1_688_096_058_518)));
}

/// The valid cases of the specification 0.3.0. Only one holds a UUID of version 7.
#[test]
fn a_typeid_may_spell_any_128_bits() {
    let zeros = |end: &str| format!("{end:0>26}");
    for (prefix, suffix, bits) in [
        ("", zeros(""), 0),
        ("", zeros("1"), 1),
        ("", zeros("a"), 10),
        ("", zeros("g"), 16),
        ("", zeros("10"), 32),
        ("", format!("{:z<26}", 7), u128::MAX),
        ("prefix", "0123456789abcdefghjkmnpqrs".into(), 0x0110c853_1d09_52d8_d73e_1194e95b5f19),
        ("pre_fix", zeros(""), 0),
    ] {
        let id = if prefix.is_empty() { suffix } else { format!("{prefix}_{suffix}") };
        let decoded = spec(&format!("kind: typeid, prefix: '{prefix}'")).read_id(&id, None).unwrap();
        assert_eq!((decoded.uuid.unwrap().as_u128(), decoded.time, decoded.id), (bits, None, id));
    }
}

/// The first four are the examples of RFC 9562.
#[test]
fn a_typeid_has_a_time_where_its_uuid_has_one() {
    let example = Some(UnixMs(1_645_557_742_000));
    for (uuid, time) in [
        ("c232ab00-9414-11ec-b3c8-9f6bdeced846", example),
        ("919108f7-52d1-4320-9bac-f847db4148a8", None),
        ("1ec9414c-232a-6b00-b3c8-9f6bdeced846", example),
        ("017f22e2-79b0-7cc3-98c4-dc0c0c07398f", example),
        ("017f22e2-79b0-7cc3-c8c4-dc0c0c07398f", None),
        ("00000000-0000-1000-8000-000000000000", Some(value::instant("1582-10-15").unwrap())),
    ] {
        let id = typeid_suffix(uuid.parse().unwrap());
        assert_eq!(decode("kind: typeid", str::from_utf8(&id).unwrap()).time, time, "{uuid}");
    }
}

#[test]
fn the_uuid7_of_rfc_9562() {
    let id = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";
    assert_eq!(decode("kind: uuid7", id).time, Some(UnixMs(1_645_557_742_000)));
    assert!(kind("kind: uuid4").decode(id, None).is_err());
}

#[test]
fn a_ulid_and_the_largest_one() {
    assert_eq!(decode("kind: ulid", "01ARYZ6S41TSV4RRFFQ69G5FAV").time, Some(UnixMs(1_469_918_176_385)));
    assert_eq!(decode("kind: ulid", "7ZZZZZZZZZZZZZZZZZZZZZZZZZ").time, Some(UnixMs((1 << 48) - 1)));
    for id in ["80000000000000000000000000", "ZZZZZZZZZZZZZZZZZZZZZZZZZZ", "zzzzzzzzzzzzzzzzzzzzzzzzzz"] {
        assert!(kind("kind: ulid").decode(id, None).is_err(), "{id}");
    }
}

#[test]
fn the_seconds_of_an_objectid_are_unsigned() {
    let time = decode("kind: objectid", "800000000000000000000000").time.unwrap();
    assert_eq!(time.to_string(), "2038-01-19T03:14:08.000Z");
}

#[test]
fn the_mulsid_of_its_announcement() {
    let time = UnixMs(1_761_407_336_466);
    for mode in ["leased", "random", "monotonic"] {
        let decoded = decode(&format!("kind: mulsid, mode: {mode}"), "3RcxISAq7f");
        assert_eq!((decoded.time, decoded.tail), (Some(time), Some(200_363)));
    }
    assert_eq!(&mulsid::text(mulsid::GRID.tick_at(time), 200_363), b"3RcxISAq7f");
}

#[test]
fn a_million_in_base62() {
    assert_eq!(written(|emit| number::write(1_000_000, Encoding::Base62, emit)), "4c92");
    assert_eq!(decode("kind: counter, encoding: base62", "4c92").counter, Some(1_000_000));
}
