//! Acts that need code: small languages, and words whose meaning depends on each other.

mod archives;
mod awk;
mod cursor;
mod files;
mod filters;
mod find;
mod git;
mod guard;
mod inline;
mod interpreters;
mod network;
mod processes;
mod search;
mod sed;
mod settings;
mod sql;
mod toolchains;
mod wrappers;

use super::acts::Act;
use crate::EffectKind;

pub fn named(name: &str) -> Option<Act> {
    use Act::{All, Each, Whole};
    Some(match name {
        "copy" => {
            Whole(|call, _| files::transfer(call, |from, to, into| EffectKind::Copy { from, to, into }))
        }
        "move" => {
            Whole(|call, _| files::transfer(call, |from, to, into| EffectKind::Move { from, to, into }))
        }
        "link" => Whole(files::link),
        "mktemp" => Whole(files::mktemp),
        "chmod" => Whole(files::chmod),
        "overwrite" => Each(files::overwrite),
        "dd" => Whole(files::dd),
        "split" => Whole(files::split),
        "patch" => Whole(files::patch),
        "edited-file" => Each(files::edited_file),
        "paged-file" => Each(files::paged_file),
        "tree" => Whole(files::tree),

        "cat" => Whole(filters::cat),
        "wc" => Whole(filters::wc),
        "du" => Whole(filters::du),
        "stat" => Whole(filters::stat),
        "cut" => Whole(filters::cut),
        "tr" => Whole(filters::tr),
        "decoder" => Whole(filters::decoder),
        "framework-task" => Whole(sql::framework_task),
        "yq" => Whole(filters::yq),
        "jq" => Whole(filters::jq),
        "yq-in-place" => Whole(filters::yq_in_place),
        "calculator" => Whole(filters::calculator),
        "ls" => Whole(filters::ls),
        "path-of" => Whole(filters::path_of),
        "basename" => Whole(filters::basename),
        "seq" => Whole(filters::seq),
        "date" => Whole(filters::date),
        "printenv" => Whole(filters::printenv),
        "grep" => Whole(search::grep),
        "sed" => Whole(sed::sed),
        "awk" => Whole(awk::awk),
        "find" => Whole(find::find),
        "fd" => Whole(find::fd),

        "key-file" => {
            Whole(|call, _| call.values("-f").iter().for_each(|key| call.touch(key, EffectKind::Create)))
        }
        "not-phasewall" => Each(processes::not_phasewall),
        "lsof" => Whole(processes::lsof),
        "fuser" => Whole(processes::fuser),
        "kill" => Whole(processes::kill),
        "pkill" => Whole(processes::pkill),
        "tmux" => Whole(processes::tmux),
        "keys" => All(processes::keys),

        "shell" => Whole(wrappers::shell),
        "script-on-stdin" => Whole(wrappers::script_on_stdin),
        "env" => Whole(wrappers::env),
        "assignments-and-command" => All(wrappers::assignments_and_command),
        "numbers-and-command" => All(wrappers::numbers_and_command),
        "stray-command" => Whole(wrappers::stray_command),
        "flock" => Whole(wrappers::flock),
        "trace-filter" => Each(wrappers::trace_filter),
        "trace-file" => Each(wrappers::trace_file),
        "xargs" => Whole(wrappers::xargs),
        "parallel" => Whole(wrappers::parallel),

        "git-exec-path" => Each(|call, _| call.unproven("changes which programs git runs")),
        "enter-work-tree" => Each(git::work_tree),
        "git-setting" => Each(git::setting),
        "git-key-variable" => Each(git::key_variable),
        "git-address" => Each(git::address),
        "git-show" => Whole(git::show),
        "git-names" => Whole(git::names),
        "git-refs" => Whole(git::refs),
        "git-for-each-ref" => Whole(git::for_each_ref),
        "which" => Whole(filters::which),
        "head" => Whole(filters::head),
        "git-config" => Whole(git::config),
        "git-checkout" => Whole(git::checkout),
        "git-rm" => Whole(git::rm),
        "git-push" => Whole(git::push),
        "git-new-repository" => Whole(git::new_repository),
        "git-patch-folder" => Each(git::patch_folder),
        "git-apply" => Whole(git::apply),
        "git-alias" => Whole(git::alias),

        "argument-file" => Each(settings::argument_file),
        "editor" => Each(settings::editor),
        "log-variable" => Each(settings::log_variable),
        "name-part" => Each(settings::name_part),
        "pager" => Each(settings::pager),
        "search-path" => Each(settings::search_path),
        "module-path" => Each(settings::module_path),
        "settings-file" => Each(settings::settings_file),
        "trace-variable" => Each(settings::trace_variable),
        "tuning" => Each(settings::tuning),
        "agent-settings" => Whole(settings::agent_settings),
        "home-variable" => Whole(settings::home_variable),

        "phasewall-start" => Whole(guard::start),
        "phasewall-words" => Whole(guard::unknown_words),
        "agent-client" => Whole(guard::agent_client),

        "compress" => Whole(archives::compress),
        "unpack" => Each(archives::unpack),
        "unzip-mode" => Whole(archives::unzip_mode),
        "tar" => Whole(archives::tar),

        "python" => Whole(interpreters::python),
        "interpret" => Whole(interpreters::interpret),
        "sql" => Each(sql::argument),
        "sql-session" => Whole(sql::session),
        "sqlite" => Whole(sql::sqlite),
        "redis" => Whole(sql::redis),
        "mongo" => Each(sql::mongo),

        "curl" => Whole(network::curl),
        "wget" => Whole(network::wget),
        "api" => Whole(network::api),
        "api-output" => Whole(network::api_output),
        "ssh" => Whole(network::ssh),
        "transfer" => Whole(network::transfer),
        "aws-outfile" => Each(network::aws_outfile),
        "socket" => Each(network::socket),

        "tool" => All(toolchains::tool),
        "after-dashes" => Whole(toolchains::after_dashes),
        "cargo-toolchain" => Whole(toolchains::cargo_toolchain),
        "cargo-query" => Whole(toolchains::cargo_query),
        "rustc-request" => Each(toolchains::rustc_request),
        "harness-flags" => Whole(toolchains::harness_flags),
        "pytest-setting" => Each(toolchains::pytest_setting),
        "coverage-report" => Each(toolchains::coverage_report),
        "make-variable" => Each(toolchains::make_variable),
        "volume" => Each(toolchains::volume),
        _ => return None,
    })
}
