//! Choosing pull requests from the refs that GitHub, GitLab and Gitea publish for them.

use std::cmp::Reverse;

use crate::last_fetch::BranchTip;
use crate::object::ObjectId;
use crate::rules::data::id_rules::IdRules;
use crate::work::FetchedRequest;

/// Where a forge publishes the heads of its pull requests.
#[derive(Clone, Copy, PartialEq)]
pub enum RequestRefs {
    /// GitHub and Gitea have `refs/pull/<number>/head`.
    Pull,
    /// GitLab has `refs/merge-requests/<number>/head`.
    MergeRequests,
}

/// A pull request that the forge says is open.
pub struct OpenRequest {
    pub number: u64,
    /// The name of its branch, in whichever repository that is.
    pub branch: Option<String>,
    /// Whether the forge says that the branch is in a fork.
    pub is_from_fork: bool,
}

/// A function that asks the forge for its open pull requests. It returns `None` if the forge cannot be asked.
pub type AskForge<'a> = &'a dyn Fn(RequestRefs) -> Option<Vec<OpenRequest>>;

/// Reads the number of a pull request from the name of its head ref.
fn parse_ref(name: &str) -> Option<(RequestRefs, u64)> {
    let (kind, number) = name.strip_prefix("refs/")?.strip_suffix("/head")?.split_once('/')?;
    let refs = match kind {
        "pull" => RequestRefs::Pull,
        "merge-requests" => RequestRefs::MergeRequests,
        _ => return None,
    };
    Some((refs, number.parse().ok()?))
}

/// Lists the pull requests among the remote's `refs`, with the highest number first. Dates play no part, because
/// whoever opens a request chooses those. If the forge can be asked, only open requests are listed.
pub fn list_requests(
    refs: &[(String, ObjectId)],
    branches: &[BranchTip],
    id_rules: &IdRules,
    ask_forge: AskForge<'_>,
) -> Vec<FetchedRequest> {
    let mut heads = Vec::from_iter(refs.iter().filter_map(|(name, commit)| Some((parse_ref(name)?, *commit))));
    heads.sort_by_key(|&((_, number), _)| Reverse(number));
    heads.dedup_by_key(|((_, number), _)| *number);
    let open = heads.first().and_then(|&((kind, _), _)| ask_forge(kind));

    let mut branch_at = std::collections::HashMap::new();
    for branch in branches {
        branch_at.entry(branch.commit).or_insert(&branch.name);
    }
    let mut requests = Vec::new();
    for ((_, number), commit) in heads {
        let from_forge = open.iter().flatten().find(|request| request.number == number);
        if open.is_some() && from_forge.is_none() {
            continue;
        }
        let named = from_forge.and_then(|request| request.branch.as_ref());
        let is_own_branch = |name: &&String| {
            from_forge.is_some_and(|request| !request.is_from_fork)
                && branches.iter().any(|branch| branch.name == **name)
        };
        requests.push(FetchedRequest {
            number,
            commit,
            branch: named.filter(is_own_branch).or(branch_at.get(&commit).copied()).cloned(),
            ticket: named.and_then(|name| id_rules.record_of(name)),
            is_known_open: from_forge.is_some(),
        });
    }
    requests
}
