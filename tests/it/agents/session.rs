//! What a model is told as its session starts.

use serde_json::json;

use super::{age_view, contested, hook};
use crate::world::{OTHER_COPY, Person};

fn briefing(person: &Person) -> Option<String> {
    let reply = hook(person, "codex", json!({"hook_event_name": "SessionStart", "source": "startup"}));
    reply["hookSpecificOutput"]["additionalContext"].as_str().map(str::to_owned)
}

#[test]
fn it_says_what_is_held_how_old_that_is_and_how_to_reserve() {
    let (_world, pat) = contested();
    pat.abcd("reserve --add src/b.rs --note 'the retry'").ok();
    pat.on_connection("");
    let text = briefing(&pat.at("docs")).unwrap();
    for part in [
        "This worktree has 1 reservation:\n- PROJ-2",
        r#""src/b.rs"; note "the retry""#,
        "Others have 1 reservation:\n- iss-1 by \"quinn\"",
        "last fetched",
        "git abcd reserve --add",
    ] {
        assert!(text.contains(part), "{text}");
    }
    age_view(&pat, 11);
    assert!(briefing(&pat).unwrap().contains("over 10 minutes old; the `peers` tool"));
    assert_eq!(pat.connections(), [""; 0]);
    assert_eq!(briefing(&pat.at("..")), None);
}

#[test]
fn it_stays_short_however_much_is_held() {
    let (world, pat) = contested();
    pat.abcd("reserve").ok();
    let (long, copy) = ("é".repeat(300), pat.copy_key());
    for n in 10..50 {
        let (holder, copy) = if n % 2 == 0 { ("pat", copy.as_str()) } else { ("quinn", OTHER_COPY) };
        world.hold(&format!("iss-{n}"), holder, copy, &[&format!("{n}{long}"), "a\"b", "c", "d", "e"], -5, 60);
    }
    pat.abcd("peers").ok();
    let text = briefing(&pat).unwrap();
    assert!(
        text.len() < 2000 && text.contains("Others have 21 reservations") && text.contains("more; the `peers` tool"),
        "{text}"
    );
    assert!(text.contains("git abcd reserve --add"), "{text}");
}
