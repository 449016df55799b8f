//! The hook, the remote helper and the installer.
