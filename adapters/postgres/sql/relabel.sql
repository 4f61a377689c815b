INSERT INTO listing_labels
SELECT label.* FROM listings, labels_of(listings) AS label WHERE listings.stream = ANY ($1::uuid[])
ON CONFLICT DO NOTHING
