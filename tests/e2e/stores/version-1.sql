-- A store as version 1 wrote it. Never edit this: every later release must open it.
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1213551683;
PRAGMA user_version = 1;

CREATE TABLE conversation (
    id TEXT NOT NULL PRIMARY KEY,
    title TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    project TEXT NOT NULL, -- this and the next four are those of its latest run
    model TEXT NOT NULL,
    runtime TEXT NOT NULL,
    image TEXT NOT NULL,
    status TEXT,
    messages INTEGER NOT NULL DEFAULT 0, -- this and the rest are sums over its entries
    requests INTEGER NOT NULL DEFAULT 0,
    request_tokens INTEGER NOT NULL DEFAULT 0,
    response_tokens INTEGER NOT NULL DEFAULT 0,
    cached_tokens INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX conversation_by_project ON conversation (project);
CREATE TABLE run (
    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,
    number INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    ended_ms INTEGER, -- this and the next two are NULL while a prompt is worked on
    status TEXT,
    error TEXT,
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    runtime TEXT NOT NULL,
    image TEXT NOT NULL,
    hutch_version TEXT NOT NULL,
    system_prompt TEXT NOT NULL,
    tools TEXT NOT NULL, -- JSON
    PRIMARY KEY (conversation, number)
);
CREATE TABLE entry (
    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,
    number INTEGER NOT NULL,
    run INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    type TEXT NOT NULL, -- 'message' or 'compaction'
    requests INTEGER NOT NULL,
    request_tokens INTEGER NOT NULL,
    response_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    body TEXT NOT NULL, -- JSON: a message, or the messages that stand for all before
    PRIMARY KEY (conversation, number)
);
CREATE INDEX compaction ON entry (conversation, number) WHERE type = 'compaction';
CREATE TABLE image (
    number INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,
    hash INTEGER NOT NULL,
    data TEXT NOT NULL -- base64
);
CREATE INDEX image_by_hash ON image (conversation, hash);

INSERT INTO conversation VALUES ('k3f9x2', 'Count the lines', 1798200000000, 1798200009000,
    '/home/example/project', 'scripted-model', 'native', 'host', NULL, 6, 4, 400, 28, 64);
INSERT INTO run VALUES ('k3f9x2', 1, 1798200000000, 1798200004000, 'done', NULL,
    '/home/example/project', 'scripted-model', 'native', 'host', '0.1.0', 'You are hutch.',
    '[{"name":"bash","description":"Run a command.","parameters":{"type":"object"}}]');
INSERT INTO run VALUES ('k3f9x2', 2, 1798200007000, NULL, NULL, NULL,
    '/home/example/project', 'scripted-model', 'native', 'host', '0.1.0', 'You are hutch.', '[]');
INSERT INTO image VALUES (1, 'k3f9x2', 4945428779223341964, 'AAAA');
INSERT INTO entry VALUES
    ('k3f9x2', 1, 1, 1798200000000, 'message', 0, 0, 0, 0,
     '{"role":"user","text":"Count the lines","mark":"task",
       "images":[{"media_type":"image/png","number":1}]}'),
    ('k3f9x2', 2, 1, 1798200001000, 'message', 1, 100, 7, 0,
     '{"role":"assistant","text":"","reasoning":"wc will do.",
       "calls":[{"id":"call_a","name":"bash","arguments":{"command":"wc -l notes"}}]}'),
    ('k3f9x2', 3, 1, 1798200002000, 'message', 0, 0, 0, 0,
     '{"role":"tool","text":"12 notes","call_id":"call_a"}'),
    ('k3f9x2', 4, 1, 1798200003000, 'compaction', 1, 100, 7, 0,
     '[{"role":"user","text":"Count the lines","mark":"task"},
       {"role":"user","text":"So far: there are twelve.","mark":"summary"}]'),
    ('k3f9x2', 5, 1, 1798200004000, 'message', 1, 100, 7, 64,
     '{"role":"assistant","text":"Twelve."}'),
    ('k3f9x2', 6, 2, 1798200007000, 'message', 0, 0, 0, 0,
     '{"role":"user","text":"And the words?","mark":"task"}'),
    ('k3f9x2', 7, 2, 1798200009000, 'message', 1, 100, 7, 0,
     '{"role":"assistant","text":"",
       "calls":[{"id":"call_b","name":"bash","arguments":{"command":"wc -w notes"}}]}');
