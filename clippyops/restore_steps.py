"""What a restore carries over from the present database: all that took access away, and all that must not repeat.

Each step is SQL that runs on the backup's copy, `main`, with the present database attached as `present`.
"""

from typing import NamedTuple

from probes.audit.actors import Role


class Step(NamedTuple):
    what: str
    sql: str


def _rank(column: str) -> str:
    cases = " ".join(f"WHEN '{role}' THEN {role.rank}" for role in Role)
    return f"CASE {column} {cases} END"


# No environment is ever deleted, so two databases of one installation have at least the first three in common.
SAME_INSTALLATION = """
SELECT EXISTS (SELECT 1 FROM main.environments_environment JOIN present.environments_environment USING (uid))
"""

# This holds for another installation's backup too: a probe that is running now will write to its id.
IDS = Step(
    "the ids that are used up",
    """
    CREATE TEMP TABLE highest AS SELECT name, max(seq) AS seq
        FROM (SELECT * FROM main.sqlite_sequence UNION ALL SELECT * FROM present.sqlite_sequence) GROUP BY name;
    DELETE FROM main.sqlite_sequence;
    INSERT INTO main.sqlite_sequence SELECT * FROM highest;
    """,
)

STEPS = (
    Step(
        "removals, demotions and changed passwords",
        f"""
        UPDATE main.accounts_user AS old SET (is_active, may_export_secrets, role, password, last_login) = (
            SELECT min(is_active, old.is_active), min(may_export_secrets, old.may_export_secrets),
                CASE WHEN {_rank("role")} < {_rank("old.role")} THEN role ELSE old.role END, password, last_login
            FROM present.accounts_user WHERE username = old.username
        ) WHERE username IN (SELECT username FROM present.accounts_user);
        """,
    ),
    Step(
        "users who were added and removed since",  # or single sign-on would give them a new account
        """
        INSERT INTO main.accounts_user
            (username, password, last_login, role, may_export_secrets, is_active, single_sign_on)
            SELECT username, password, last_login, role, 0, 0, single_sign_on FROM present.accounts_user
            WHERE NOT is_active AND username NOT IN (SELECT username FROM main.accounts_user);
        INSERT INTO main.socialaccount_socialaccount (user_id, provider, uid, last_login, date_joined, extra_data)
            SELECT kept.id, provider, uid, account.last_login, date_joined, extra_data
            FROM present.socialaccount_socialaccount AS account
            JOIN present.accounts_user AS removed ON removed.id = account.user_id AND NOT removed.is_active
            JOIN main.accounts_user AS kept USING (username)
            WHERE kept.id NOT IN (SELECT user_id FROM main.socialaccount_socialaccount)
                AND uid NOT IN (SELECT uid FROM main.socialaccount_socialaccount);
        """,
    ),
    Step(
        "revoked tokens",  # one comes back only with the limits that it has at present
        """
        DELETE FROM main.accounts_apitoken WHERE (public_id, environments, scan_only)
            NOT IN (SELECT public_id, environments, scan_only FROM present.accounts_apitoken)
            AND EXISTS (SELECT 1 FROM present.accounts_user);
        """,
    ),
    Step(
        "what is switched off or archived",
        """
        UPDATE main.environments_environment AS old SET (enabled, switched_by, switched_at) = (
            SELECT enabled, switched_by, switched_at FROM present.environments_environment WHERE uid = old.uid
        ) WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT enabled);
        UPDATE main.environments_environment SET archived = 1
            WHERE uid IN (SELECT uid FROM present.environments_environment WHERE archived);
        UPDATE main.environments_environment SET openai_door = 0
            WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT openai_door);
        """,
    ),
    Step(
        "the revision numbers that are used up",
        """
        UPDATE main.environments_environment AS old SET last_lost_revision = (
            SELECT max(old.last_lost_revision, latest.last_lost_revision, max(revision.number))
            FROM present.environments_environment AS latest
            JOIN present.environments_revision AS revision ON revision.environment_id = latest.id
            WHERE latest.uid = old.uid
        ) WHERE uid IN (SELECT uid FROM present.environments_environment);
        """,
    ),
    Step(
        "the removal of the platform's credentials",
        """
        DELETE FROM main.exports_platformaccount WHERE NOT EXISTS (SELECT 1 FROM present.exports_platformaccount);
        """,
    ),
    Step(
        "what the platform holds",  # a revision that the backup lacks becomes null, which a dry run shows as unknown
        """
        INSERT OR REPLACE INTO main.exports_platformlink
            (environment_id, adapter_uuid, channel_uuid, status, creating_since, unanswered_revision,
                activation_failure, target_uuid, target_name, target_creating_since, target_failure, process, revision)
            SELECT old.id, adapter_uuid, channel_uuid, status, creating_since, unanswered_revision,
                activation_failure, target_uuid, target_name, target_creating_since, target_failure, '',
                (SELECT number FROM main.environments_revision WHERE environment_id = old.id AND number = link.revision)
            FROM present.exports_platformlink AS link
            JOIN present.environments_environment AS latest ON latest.id = link.environment_id
            JOIN main.environments_environment AS old USING (uid);
        """,
    ),
    Step(
        "the alerts, and the destinations that were removed or given a new URL",
        """
        DELETE FROM main.alerts_destination WHERE uid NOT IN (SELECT uid FROM present.alerts_destination);
        DELETE FROM main.alerts_destination_applications
            WHERE destination_id NOT IN (SELECT id FROM main.alerts_destination);
        UPDATE main.alerts_destination AS old SET (ciphertext, service, set_by, set_at) = (
            SELECT ciphertext, service, set_by, set_at FROM present.alerts_destination WHERE uid = old.uid
        );
        INSERT OR IGNORE INTO main.alerts_usedkey (digest) SELECT digest FROM present.alerts_usedkey;
        INSERT OR IGNORE INTO main.alerts_alert (id, environment_id, kind, key, title, lines, path, at)
            SELECT id, environment_id, kind, key, title, lines, path, at FROM present.alerts_alert
            WHERE environment_id IS NULL OR environment_id IN (SELECT id FROM main.environments_environment);
        INSERT OR REPLACE INTO main.alerts_delivery
            (id, alert_id, destination_id, state, tries, tried_at, failure, next_try_at)
            SELECT id, alert_id, destination_id, state, tries, tried_at, failure, next_try_at
            FROM present.alerts_delivery WHERE alert_id IN (SELECT id FROM main.alerts_alert);
        DELETE FROM main.alerts_delivery WHERE destination_id NOT IN (SELECT id FROM main.alerts_destination);
        """,
    ),
    Step(
        "the watches that were stopped, and what their alerts last said",
        """
        CREATE TEMP TABLE watched AS SELECT old.id, schedule.for_prod, schedule.state, schedule.checked_at
            FROM present.watch_schedule AS schedule
            JOIN present.environments_environment AS latest ON latest.id = schedule.environment_id
            JOIN main.environments_environment AS old USING (uid);
        DELETE FROM main.watch_schedule WHERE environment_id NOT IN (SELECT id FROM watched);
        UPDATE main.watch_schedule AS old SET (for_prod, state, checked_at) = (
            SELECT min(for_prod, old.for_prod), CASE state WHEN 'broken' THEN state ELSE 'quiet' END, checked_at
            FROM watched WHERE id = old.environment_id
        );
        """,
    ),
    Step(
        "the audit",
        """
        INSERT INTO main.audit_entry (id, at, actor, via, action, subject, detail)
            SELECT id, at, actor, via, action, subject, detail FROM present.audit_entry
            WHERE id > (SELECT coalesce(max(id), 0) FROM main.audit_entry);
        """,
    ),
    Step(
        "the results of probes that were running",
        """
        UPDATE main.runs_probe AS old SET due_at = (SELECT due_at FROM present.runs_probe WHERE id = old.id)
            WHERE outcome = 'running' AND id IN (SELECT id FROM present.runs_probe WHERE outcome = 'running');
        INSERT INTO main.runs_record (probe_id, result) SELECT probe_id, result FROM present.runs_record
            WHERE probe_id IN (SELECT id FROM main.runs_probe WHERE outcome = 'running');
        """,
    ),
)
