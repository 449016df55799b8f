//! The CI jobs exactly as the manual prints them, in checkouts that are made the way each service makes them.

use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use crate::in_flight::{open_from_fork, pushed, text, world_with};
use crate::world::{ABCD, Person, Run, World};

const MANUAL: &str = include_str!("../../docs/ci.md");

/// Returns the text of the manual's job for GitHub, and then the one for GitLab.
fn jobs() -> [&'static str; 2] {
    let blocks = MANUAL.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    Vec::from_iter(blocks).try_into().unwrap()
}

fn parse(job: &str) -> Yaml {
    YamlLoader::load_from_str(job).unwrap().remove(0)
}

/// Makes a team that allows clean overlaps. Quinn has reserved `src/a.rs`, and pushed a change to its line 5.
fn team() -> World {
    let world = world_with("overlap = conflict");
    pushed(&world, "quinn", "PROJ-9", 5).abcd("reserve").ok();
    world
}

/// Makes an empty repository on a machine that has no git identity, and has git-abcd only as an archive to download.
fn runner(world: &World, url: &str) -> Person {
    let name = (1..).map(|number| format!("runner{number}")).find(|name| !world.root.join(name).exists()).unwrap();
    let runner = world.person(&name);
    let programs = Path::new(ABCD).parent().unwrap().display();
    let pack = format!("mkdir -p pack/bin && ln -s {programs}/git-abcd pack/bin && tar -czf pack.tar.gz pack");
    let empty = format!("rm -rf repo .gitconfig && git init -q repo && git -C repo remote add origin {url}");
    runner.at("..").sh(&format!("{pack} && {empty}")).ok();
    let path = std::env::var_os("PATH").unwrap();
    let without_us = std::env::split_paths(&path).filter(|dir| !dir.join("git-abcd").exists());
    runner
        .with("PATH", std::env::join_paths(without_us).unwrap().to_str().unwrap())
        .with("GIT_ABCD_ARCHIVE", &format!("file://{}/pack.tar.gz", runner.home.display()))
        .with("CI", "true")
}

/// Makes the commit that a forge tests a request on, and returns its id. It is `head` merged into `main`.
fn trial_merge(world: &World, head: &str) -> String {
    let merge =
        format!("tree=$(git merge-tree --write-tree main {head}) && git commit-tree $tree -p main -p {head} -m Merge");
    let merged = world.origin.sh(&merge).ok().stdout.trim().to_owned();
    world.origin.git(&format!("update-ref refs/forge/merge {merged}"));
    merged
}

/// Runs the GitHub job's steps with these `names` for the author's pull request, and returns the last one's result.
fn on_github(world: &World, author: &Person, fork_of: &str, names: [&str; 2]) -> Run {
    let head = author.git("rev-parse HEAD");
    let merge = trial_merge(world, &head);
    let mut runner = runner(world, &world.url());
    runner.git(&format!("fetch -q origin +refs/heads/*:refs/remotes/origin/* +{merge}:refs/remotes/pull/7/merge"));
    runner.git("checkout -q --force refs/remotes/pull/7/merge");

    let workflow = parse(jobs()[0]);
    let job = &workflow["jobs"]["reservations"];
    for (name, expression) in job["env"].as_hash().unwrap() {
        let value = match expression.as_str().unwrap() {
            "${{ github.head_ref }}" => author.git("branch --show-current"),
            "${{ github.event.pull_request.head.sha }}" => head.clone(),
            "${{ github.event.repository.default_branch }}" => "main".to_owned(),
            fork if fork.contains("pull_request.user.login") => fork_of.to_owned(),
            archive => {
                assert!(archive.ends_with(".tar.gz"), "{archive}");
                continue;
            }
        };
        runner = runner.with(name.as_str().unwrap(), &value);
    }
    let added_path = runner.home.join("added-path");
    runner = runner
        .with("GITHUB_ACTIONS", "true")
        .with("GITHUB_BASE_REF", "main")
        .with("GITHUB_PATH", added_path.to_str().unwrap())
        .with("RUNNER_TEMP", runner.home.to_str().unwrap());
    let run_step = |name: &str| {
        let step = job["steps"].as_vec().unwrap().iter().find(|step| step["name"].as_str() == Some(name)).unwrap();
        let script =
            format!("PATH={}:$PATH\n{}", runner.read_so_far(&added_path).trim(), step["run"].as_str().unwrap());
        runner.run("bash", &["-e", "-c", &script])
    };
    run_step(names[0]).ok();
    run_step(names[1])
}

const CHECK: [&str; 2] = ["Install git-abcd", "Check the reservations"];

#[test]
#[ignore = "needs curl"]
fn github_passes_a_clean_overlap_and_annotates_a_conflict() {
    let world = team();
    pushed(&world, "ray", "unreserved", 25);
    let clean = pushed(&world, "pat", "$(touch${IFS}x)", 15);
    on_github(&world, &clean, "", CHECK).ok().says("::warning file=src/a.rs").never_says("conflicts with");

    let clashing = pushed(&world, "sam", "other", 5);
    on_github(&world, &clashing, "", CHECK).exits(3).says("::error file=src/a.rs,title=git-abcd::");
    let near_ray = pushed(&world, "tess", "third", 25);
    on_github(&world, &near_ray, "", CHECK).ok().says("this file conflicts with \"unreserved\"");
}

#[test]
#[ignore = "needs curl"]
fn on_github_a_fork_cannot_borrow_a_reservation_by_naming_its_branch() {
    let world = team();
    let stranger = world.person("stranger");
    stranger.git("switch -qc PROJ-9");
    stranger.commit("src/a.rs", &text(&[(5, "stranger")]));
    open_from_fork(&stranger, 7);
    on_github(&world, &stranger, "stranger", CHECK).exits(3).says("quinn");
}

#[test]
#[ignore = "needs curl"]
fn github_passes_the_holders_own_request_and_releases_it_on_merge() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "PROJ-9", 5);
    quinn.abcd("reserve").ok();
    on_github(&world, &quinn, "", CHECK).ok().never_says("::");
    on_github(&world, &quinn, "", ["Install git-abcd", "Release the merged branch"]).ok();
    assert!(world.is_released("PROJ-9"));
}

#[test]
#[ignore = "needs actionlint"]
fn the_github_job_is_a_valid_workflow() {
    let world = World::new();
    world.person("pat").feed("actionlint", &["-"], jobs()[0]).ok();
}

/// Runs the GitLab job for the author's merge request. With `fork`, the pipeline runs in that repository.
fn on_gitlab(world: &World, author: &Person, fork: Option<&str>, is_merged_results: bool) -> Run {
    let head = author.git("rev-parse HEAD");
    let commit = if is_merged_results { trial_merge(world, &head) } else { head.clone() };
    let parent = world.url();
    let url = fork.unwrap_or(&parent);
    let runner = runner(world, url);
    runner.git(&format!("fetch -q origin +{commit}:refs/pipelines/1 +refs/heads/*:refs/remotes/origin/*"));
    runner.git(&format!("checkout -q --force {commit}"));

    let own_id = if fork.is_some() { "2" } else { "1" };
    let runner = runner
        .with("CI_PROJECT_ID", own_id)
        .with("CI_REPOSITORY_URL", url)
        .with("CI_MERGE_REQUEST_PROJECT_ID", "1")
        .with("CI_MERGE_REQUEST_PROJECT_URL", parent.trim_end_matches(".git"))
        .with("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", own_id)
        .with("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", if fork.is_some() { "stranger/repo" } else { "team/repo" })
        .with("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", &author.git("branch --show-current"))
        .with("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", if is_merged_results { &head } else { "" })
        .with("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main");
    let pipeline = parse(jobs()[1]);
    let lines = pipeline["reservations"]["script"].as_vec().unwrap().iter().map(|line| line.as_str().unwrap());
    let script = Vec::from_iter(lines).join("\n");
    // A runner may keep its checkout for the next job.
    runner.run("bash", &["-eo", "pipefail", "-c", &script]);
    runner.run("bash", &["-eo", "pipefail", "-c", &script])
}

#[test]
#[ignore = "needs curl"]
fn a_gitlab_pipeline_in_a_fork_sees_the_parents_reservations() {
    let world = team();
    let stranger = world.person("stranger");
    stranger.git("switch -qc PROJ-9");
    stranger.commit("src/a.rs", &text(&[(5, "stranger")]));
    stranger.sh("git init -q --bare ~/fork.git && git push -q ~/fork.git main PROJ-9").ok();
    let fork = format!("file://{}/fork.git", stranger.home.display());
    on_gitlab(&world, &stranger, Some(&fork), false).exits(3).says("quinn");
}

#[test]
#[ignore = "needs curl"]
fn a_merged_results_pipeline_does_not_blame_the_request_for_the_targets_changes() {
    let world = world_with("");
    let pat = pushed(&world, "pat", "PROJ-1", 5);
    world.land("Move on", &[("src/b.rs", "landed\n")]);
    let quinn = world.person("quinn");
    quinn.abcd("reserve PROJ-9 --footprint src/b.rs").ok();
    on_gitlab(&world, &pat, None, true).ok();
    quinn.abcd("reserve PROJ-9 --footprint src").ok();
    on_gitlab(&world, &pat, None, true).exits(3);
}

#[test]
fn a_range_follows_the_policy_and_no_path_can_end_its_annotation() {
    let world = team();
    let pat = pushed(&world, "pat", "PROJ-1", 25);
    let check = "check --range origin/main...HEAD --branch PROJ-1";
    assert_eq!(pat.abcd(&format!("{check} --json")).ok().json()["allowed"][0]["path"], "src/a.rs");
    pat.git("config abcd.overlap refuse");
    pat.abcd(check).exits(3).never_says("::");

    world.person("ray").abcd("reserve PROJ-2 --footprint docs").ok();
    pat.git("fetch -q");
    pat.commit("docs/a,b::%0A##[error]c", "odd\n");
    let annotated = pat.with("GITHUB_ACTIONS", "true").abcd(check).exits(3);
    annotated.says("::error file=docs/a%2Cb%3A%3A%250A").never_says("##[");
}
