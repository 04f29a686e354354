-- A herd file of format 1, which every later version must open. Never regenerate it.
PRAGMA application_id = 1297306694;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE captures (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    digest TEXT NOT NULL, path TEXT NOT NULL, size INTEGER NOT NULL,
    PRIMARY KEY (observation, digest)
) WITHOUT ROWID;
INSERT INTO "captures" VALUES(1,'facbb3a4870a847a7eefce0cc33ee4e1','/barn/1_left.seq',10908);
INSERT INTO "captures" VALUES(2,'1a2e32f80d6d62e78db537629939aa47','/barn/2_left.seq',0);
CREATE TABLE milk_tests (
    day TEXT NOT NULL, cow TEXT NOT NULL, side TEXT NOT NULL, text TEXT NOT NULL,
    positive INTEGER NOT NULL, grade INTEGER, scc REAL,
    PRIMARY KEY (day, cow, side, text)
) WITHOUT ROWID;
INSERT INTO "milk_tests" VALUES('2025-03-01','1','','450000',1,2,450000.0);
CREATE TABLE observations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cow TEXT NOT NULL, side TEXT, clock TEXT, milking TEXT, method TEXT NOT NULL,
    kind TEXT NOT NULL, comparable INTEGER NOT NULL, cautions INTEGER NOT NULL,
    eye_c REAL, udder_c REAL, delta_c REAL, score REAL,
    verdict TEXT NOT NULL, rule TEXT, urgency REAL, judged TEXT NOT NULL, reason TEXT NOT NULL,
    added REAL NOT NULL,
    measured_with INTEGER NOT NULL REFERENCES settings,
    judged_with INTEGER NOT NULL REFERENCES settings,
    details TEXT NOT NULL
);
INSERT INTO "observations" VALUES(1,'1','left','2025-03-01T05:00:00','2025-03-01T05:00:00','180d08b83262','180d08b83262 Test 0.98',1,0,3.69983253479003906241e+01,3.850032806396484375e+01,1.502002716064453125e+00,NULL,'suspect','udder_minus_eye',1.502002716064453125e+00,'{"threshold_c":1.502}','The udder is 1.50 °C warmer than the eye, above the limit of 0.8 °C.',1740805200.0,1,1,'{"time":"2025-03-01T05:00:00+00:00","files":["/barn/1_left.seq"],"known":true,"features":{"udder_c":38.500328063964844,"eye_c":36.99832534790039,"udder_mean_c":38.500328063964844,"delta_c":1.5020027160644531,"delta_low_c":1.5020027160644531,"delta_high_c":1.5020027160644531},"frames":1,"parameters":{"camera":"Test","emissivity":0.98,"distance_m":1.8,"air_c":20.0,"reflected_c":20.0,"humidity":0.5,"window_c":20.0,"window_transmission":1.0},"errors":[]}');
INSERT INTO "observations" VALUES(2,'2','left',NULL,NULL,'180d08b83262','180d08b83262  0.00',0,0,NULL,NULL,NULL,NULL,'undetermined',NULL,NULL,'{}','2_left.seq: the file is empty; copy it from the camera again',1740805200.0,1,1,'{"time":null,"files":["/barn/2_left.seq"],"known":true,"features":{},"frames":0,"parameters":{},"errors":[["barn/2_left.seq","the file is empty; copy it from the camera again"]]}');
CREATE TABLE pictures (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    added REAL NOT NULL, details TEXT NOT NULL, jpeg BLOB NOT NULL
);
INSERT INTO "pictures" VALUES(1,1740805200.0,'{"jpeg":null,"width":80,"height":60,"outlines":{"eye":"M8 6 8 13 17 13 17 6z","udder":"M40 24 40 49 69 49 69 24z"},"hottest":{"udder":[24,40],"eye":[6,8]},"scale_c":[25,39],"path":"barn/1_left.seq","index":0,"caption":""}',X'FFD8FFD9');
CREATE TABLE settings (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
INSERT INTO "settings" VALUES(1,'{"source":{"name":"auto","range_c":null,"emissivity":null,"distance_m":null,"air_c":null,"reflected_c":null,"humidity":null,"window_c":null,"window_transmission":null},"segmenter":{"name":"labels","folder":null},"extractor":{"name":"region_temperatures","live_min_c":32.0,"live_max_c":43.0,"patchy_c":3.0},"classifier":null,"rule":{"name":["left_right","own_baseline","same_milking","udder_minus_eye"],"threshold_c":0.8,"fever_c":39.0,"cold_udder_c":2.0,"left_right_c":0.9,"baseline_c":0.7,"alone_c":1.0,"milking_c":0.9,"natural_c":0.5,"pair_minutes":30,"min_cows":10,"min_visits":4},"model":null}');
CREATE TABLE watched (path TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID
;
INSERT INTO "watched" VALUES('/barn/1_left.seq','34ae53fe2f57a127c0c54a72eff5fdee');
INSERT INTO "watched" VALUES('/barn/2_left.seq','1e8a09ebe473cf670afff2cab26755b9');
CREATE INDEX observations_by_clock ON observations (clock);
CREATE INDEX observations_by_added ON observations (added);
CREATE INDEX captures_by_digest ON captures (digest);
CREATE INDEX captures_by_path ON captures (path);
CREATE INDEX pictures_by_observation ON pictures (observation);
CREATE INDEX pictures_by_added ON pictures (added);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('observations',2);
COMMIT;
