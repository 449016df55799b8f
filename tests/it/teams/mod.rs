//! Fitting any team: their remote, their logins, their tracker and their settings.

#[cfg(unix)]
mod gitea;
mod ids;
mod people;
mod remotes;
mod team_file;
